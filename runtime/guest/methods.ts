/** An object on which every name is a method that goes to `call`. It is not a thenable, so it can be awaited or logged. */
export function methods(call: (method: string, args: unknown) => Promise<unknown>): object {
  return new Proxy(
    {},
    {
      get: (target, name): unknown =>
        typeof name === "symbol" || name === "then" || name === "toJSON" || name in target
          ? Reflect.get(target, name)
          : (args: unknown) => call(name, args),
    },
  );
}
