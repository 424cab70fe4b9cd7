/** The result of `work`, or undefined if it throws. No error of ours may reach the page. */
export const attempt = (work) => {
  try {
    return work();
  } catch {}
};
