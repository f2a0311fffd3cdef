// Too shallow to overflow the stack. Stopped by the guard at each function's entry.
const branch = (depth: number): number => (depth === 0 ? 1 : branch(depth - 1) + branch(depth - 1));

export const run = () => branch(200);
