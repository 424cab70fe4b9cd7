import type { ReactElement } from "react";

import type { Conversion, DecideOptions, Decision, Options } from "./index.js";

type Query = Record<string, string | string[] | undefined>;

export interface PageOptions<Values> extends Omit<DecideOptions<Values>, "nonce"> {
  /** The page's own prop, for preview links and UTM fields. */
  searchParams: Query | Promise<Query>;
}

export interface PageDecision<Values> extends Pick<Decision<Values>, "visit" | "variants" | "values"> {
  /** Render it anywhere in the page. It keeps the visitor's id and confirms the display. */
  display: ReactElement;
}

/** This visitor's page, in a server component. A failed call gives the control page. */
export function decide<Values extends Record<string, unknown>>(
  experiment: string,
  options: PageOptions<Values>,
): Promise<PageDecision<Values>>;

/** Credits this visitor, in a server action or a route handler. False if the call failed. */
export function convert(event?: Conversion, options?: Options): Promise<boolean>;
