const PLATFORM_FAULT =
  /reset because its code was updated|script has been upgraded|network connection lost|storage .{0,40}object to be reset/i;

/** Whether the platform failed, and not the code. Ask this only of errors from the host: a guest can word its own as it likes. */
export function isPlatformFault(thrown: unknown): boolean {
  for (let [error, depth] = [thrown, 0]; error && depth < 10; depth++) {
    const { message, retryable, overloaded, cause } = error as Record<string, unknown>;
    if (retryable === true || overloaded === true || PLATFORM_FAULT.test(String(message))) return true;
    error = cause;
  }
  return false;
}
