// Never compiles: the checker's step budget stops it.
type Wide<N extends string> = N extends `x${infer Rest}`
  ? [Wide<Rest>, Wide<`${Rest}a`>, Wide<`${Rest}b`>][number] | N
  : N;

export const run = () => "" as Wide<"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx">;
