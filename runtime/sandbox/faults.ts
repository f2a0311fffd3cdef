const LOST_CONNECTION = /network connection lost/i;
const RESET = /reset because its code was updated|script has been upgraded|storage .{0,40}object to be reset/i;

/** An error, and its causes. */
function chainOf(thrown: unknown, depth = 10): Record<string, unknown>[] {
  const error = thrown as Record<string, unknown> | undefined;
  return error && depth > 0 ? [error, ...chainOf(error.cause, depth - 1)] : [];
}

export function lostConnection(thrown: unknown): boolean {
  return chainOf(thrown).some(({ message }) => LOST_CONNECTION.test(String(message)));
}

/** Whether the platform failed, and not the code. Ask this only of errors from the host: a guest can word its own as it likes. */
export function isPlatformFault(thrown: unknown): boolean {
  const isFlagged = ({ message, retryable, overloaded }: Record<string, unknown>): boolean =>
    retryable === true || overloaded === true || RESET.test(String(message));
  return lostConnection(thrown) || chainOf(thrown).some(isFlagged);
}
