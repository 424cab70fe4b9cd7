export default defineNitroPlugin(({ hooks }) =>
  hooks.hook("render:html", ({ head }, { event }) => {
    const { SERVICE, LOADER } = process.env;
    const site = getCookie(event, "site");
    head.unshift(`<script data-service="${SERVICE}" data-site="${site}" data-timeout="20000">${LOADER}</script>`);
  }),
);
