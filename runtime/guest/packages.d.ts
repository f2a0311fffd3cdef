/** An extension's npm dependencies, which the loader puts beside program.js. With none, both are empty. */
declare const evaluate:
  ((module: { exports: object }, require: (specifier: string) => unknown, meter: object) => void) | undefined;
export default evaluate;
export const builtins: Record<string, unknown>;
