// The client for Next.js's app router. A server component cannot set a cookie, and an inline script
// does not run on a soft navigation, so a client component does both jobs.

import { headers } from "next/headers";
import { createElement } from "react";

import { Display } from "./display.js";
import * as client from "./index.js";

export async function decide(experiment, options) {
  const query = new URLSearchParams({ ...(await options.searchParams) });
  const request = { headers: await headers(), url: `?${query}` };
  const decision = await client.decide(experiment, request, options);
  const { visit, variants, values, cookies, beacon } = decision;
  return { visit, variants, values, display: createElement(Display, { visit, cookies, beacon }) };
}

export async function convert(event, options) {
  return client.convert({ headers: await headers() }, event, options);
}
