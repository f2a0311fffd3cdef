/** The runtime's refusal of something that a guest asked for. `code` is one of the contract's error codes. */
export class Refused extends Error {
  constructor(
    readonly code: "denied" | "limit_exceeded" | "invalid_input" | "fetch_failed",
    message: string,
  ) {
    super(message);
  }
}
