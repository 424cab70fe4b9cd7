// Needs PAGEBANDIT_URL, and PAGEBANDIT_KEY from `pagebandit keys create my-server`.
async function call(action, body) {
  const response = await fetch(`${process.env.PAGEBANDIT_URL}/v1/experiments/spring-sale/${action}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.PAGEBANDIT_KEY}` },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(5000),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const decision = await call("decide", { visitor: "customer-3", context: { source: "ads" } });
console.log(decision.values.title);
await call("convert", { visit: decision.visit, id: "order-3", value: 20 });
