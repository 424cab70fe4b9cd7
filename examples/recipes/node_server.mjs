// A page from Node's own server. It needs PAGEBANDIT_URL and PAGEBANDIT_KEY.
import { createServer } from "node:http";

import { convert, decide } from "pagebandit";

const escaped = (text) => text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);

createServer(async (request, response) => {
  if (request.method === "POST") {
    await convert(request, { id: "order-1", value: 20 });
    return response.end("Thank you");
  }
  const page = await decide("spring-sale", request, { control: { title: "Spring sale" } });
  response.setHeader("set-cookie", page.cookies);
  response.writeHead(200, { "content-type": "text/html; charset=utf-8", "cache-control": "private" });
  response.end(`<!doctype html><h1>${escaped(page.values.title)}</h1>${page.html}`);
}).listen(process.env.PORT ?? 3000, "127.0.0.1");
