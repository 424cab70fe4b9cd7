/** A Fetch `Request`, or Node's `IncomingMessage` as Express and others pass it. */
export interface VisitorRequest {
  headers: Headers | Record<string, string | string[] | undefined>;
  url?: string;
}

export interface Options {
  /** Where your server reaches the service. By default, `PAGEBANDIT_URL`. */
  url?: string;
  /** A server key. By default, `PAGEBANDIT_KEY`. */
  key?: string;
  /** In milliseconds: by default 500 for a decision, and 5,000 for a conversion. */
  timeout?: number;
  /** Your own id for the visitor, in place of the cookie. */
  visitor?: string;
  /** Is told why a call failed. By default, `console.warn`. */
  onError?: (error: Error) => void;
}

export interface DecideOptions<Values> extends Options {
  /** Each feature's value on your own page, which is shown if no answer comes in time. */
  control: Values;
  /** Values for the experiment's own context fields. The automatic ones are filled in. */
  context?: Record<string, string | number | boolean | null | undefined>;
  /** A funnel's step; by default its first. */
  step?: string;
  /** With `false`, the visitor gets the control page and no cookie, and is not counted. */
  consent?: boolean;
  /** Where browsers reach the service. By default `PAGEBANDIT_PUBLIC_URL`, or else `url`. */
  publicUrl?: string;
  /** Your Content-Security-Policy's nonce, for the script in `html`. */
  nonce?: string;
}

export interface Decision<Values> {
  /** The visit's id, or "uncounted". */
  visit: string;
  /** The variants' names by feature; empty if the service did not answer. */
  variants: Record<string, string>;
  values: Values;
  /** Put it in the page. It confirms the display, and hands the visit to the tag. */
  html: string;
  /** Put them on the response. They keep the visitor's id, and the page out of shared caches. */
  headers: Headers;
  /** The `Set-Cookie` values among `headers`. */
  cookies: string[];
  /** What `html` sends, for a framework that would send it itself. */
  beacon: { url: string; body: string } | null;
}

export interface Conversion {
  /** By default, each experiment's goal. */
  event?: string;
  value?: number;
  currency?: string;
  /** Such as an order number. It is counted once. */
  id?: string | number;
  status?: "pending" | "approved" | "rejected" | "refunded";
}

/** This visitor's page. It never throws for a failed call: it gives the control page. */
export function decide<Values extends Record<string, unknown>>(
  experiment: string,
  request: VisitorRequest,
  options: DecideOptions<Values>,
): Promise<Decision<Values>>;

/** Credits this visitor in every experiment. False if the call failed; it is safe to repeat. */
export function convert(
  request: VisitorRequest,
  event?: Conversion,
  options?: Options,
): Promise<boolean>;
