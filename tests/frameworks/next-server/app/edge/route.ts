import { decide } from "pagebandit";

export const runtime = "edge";

export async function GET(request: Request) {
  const page = await decide("spring-sale", request, { control: { title: "Spring sale" } });
  page.headers.set("content-type", "text/html; charset=utf-8");
  // @ts-expect-error The values have the control's type.
  page.values.subtitle;
  return new Response(`<h1>${page.values.title}</h1>${page.html}`, { headers: page.headers });
}
