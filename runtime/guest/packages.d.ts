import type { PackageBundle, SingleFileBundle } from "./protocol.ts";

/** An extension's npm dependencies, which the loader puts beside program.js. */
declare const bundle: PackageBundle | SingleFileBundle | undefined;
export default bundle;
