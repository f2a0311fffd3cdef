// Loops before any tool is called.
while (Date.now() > 0) {}

export const run = () => 1;
