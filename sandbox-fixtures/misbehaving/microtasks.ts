// Never gives the event loop a turn.
const again = (): Promise<void> => Promise.resolve().then(again).catch(again);

export const run = () => again();
