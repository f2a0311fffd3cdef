// What passes between a session and the account.
import type { SecretForm } from "./operations/secrets.ts";
import type { PlainFields } from "./operations/templates.ts";
import type { Actor } from "./roles.ts";
import type { Use } from "./shapes.ts";

/** `origin` is where the admin reached Whittle. An agent's Host header must not decide where a link leads. */
export interface WebhookTarget {
  url: string;
  secret: string;
  events?: string[];
  origin: string;
}

/** A template as its sessions have it. Its extensions come by a rollout. */
export interface Binding extends Omit<PlainFields, "extensions"> {
  /** Changes whenever anything here does. */
  stamp: string;
  /** These three are absent for the conductor, which has only a retention. */
  name?: string;
  version?: number;
  updatedAt?: string;
  secrets?: Record<string, SecretForm & { origin: string }>;
  webhook?: WebhookTarget;
}

export interface Membership {
  /** It has stored something, so its database should not be empty. */
  hasData: boolean;
  /** For one that was made by POST /sessions. */
  createdBy?: Actor;
  /** Where it went, if it is no longer here. */
  movedTo?: string;
  binding?: Binding | "unchanged";
}

/** An audit event without its payload. `data` is JSON. */
export interface ReportedEvent extends Record<"type" | "role" | "subject" | "hash" | "data", string> {
  seq: number;
  at: number;
  prev: string | null;
}

export interface Report {
  /** New each time that a session of its name is made. */
  incarnation: string;
  /** The last event that the session believes the account to have. */
  after: number;
  events: ReportedEvent[];
  /** Every event up to this time is in this report or an earlier one. */
  completeAt: number;
  /** No other report follows, until something happens. */
  isLast: boolean;
  use: (Use & { day: string })[];
  suspended: string[];
}
