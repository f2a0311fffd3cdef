/** The compiler's output, which the loader puts beside the guest's own code as program.js. */
declare const files: Record<
  string,
  (exports: object, require: (specifier: string) => unknown, meter: object) => unknown
>;
export default files;
