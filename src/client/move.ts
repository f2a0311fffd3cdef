// Takes a session from one installation to another. The two need not reach each other, and nothing is kept here: after
// any interruption, a new call reads how far each end has got, and goes on.
import { WhittleError } from "../contract/errors.ts";
import type { MoveStatus } from "../contract/operations/move.ts";
import type { Client } from "./index.ts";

export interface MoveOptions {
  /** An admin's client for each installation. */
  from: Client;
  to: Client;
  session: string;
  onProgress?: (progress: { rows: number; of: number }) => void;
}

const urlOf = ({ options }: Client): string => options.url.replace(/\/+$/, "");

function checkIsAtSource({ status, url }: MoveStatus, session: string): void {
  if (status === "none")
    throw new WhittleError(
      "not_found",
      `There is no session ${session} to move. \`whittle sessions list\` lists them.`,
    );
  if (status === "moved") throw new WhittleError("moved", `The session ${session} has moved to ${url}.`, { url });
  if (status === "arriving" || status === "ready")
    throw new WhittleError("conflict", `${session} is still arriving from ${url}. Finish that move first.`);
}

/** Until this has ended, the source can take the session back. Gives the id of the departure. */
async function copy(source: Client, target: Client, known: MoveStatus, options: MoveOptions): Promise<string> {
  const { format, incarnation = "", template } = known;
  const { key, departureId: before } = await target.arrival.begin({
    from: urlOf(source),
    format,
    incarnation,
    template,
  });
  const { manifest } = await source.departure
    .begin({ to: urlOf(target), key: key as never })
    .catch(async (error: WhittleError) => {
      // It has not stopped for this destination, which need not keep its name.
      const isRefused = error.code !== "unavailable" && before === undefined;
      if (isRefused) await target.arrival.cancel({}).catch(() => undefined);
      throw error;
    });
  const of = Object.values(manifest.rows).reduce((sum, count) => sum + count, 0);
  let { after } = await target.arrival.expect({ manifest });
  while (typeof after === "string") {
    const stored = await target.arrival.page({ content: await source.departure.page({ after }) });
    options.onProgress?.({ rows: stored.rows ?? 0, of });
    after = stored.after;
  }
  await target.arrival.check({ departureId: manifest.departureId });
  return manifest.departureId;
}

/** Resolves once the session runs at `to`, and is erased at `from`. If it was so already, nothing is done. */
export async function moveSession(options: MoveOptions): Promise<void> {
  const { session } = options;
  const source = options.from.in(session);
  const target = options.to.in(session);
  const here = await source.move.status();
  const there = await target.move.status();
  if (here.status === "moved" && here.url === urlOf(target)) return;
  checkIsAtSource(here, session);
  if (here.status === "released" && there.departureId !== here.departureId)
    throw new WhittleError(
      "conflict",
      `${session} was released to ${here.url}, and ${urlOf(target)} has no copy of it. If it runs elsewhere, delete what is left with \`whittle sessions rm\`. If no copy of it can run, take it back with --cancel --force.`,
    );
  const departureId = here.status === "released" ? here.departureId! : await copy(source, target, here, options);
  const { release } = await source.departure.release({ departureId });
  await target.arrival.start({ departureId, release });
  await source.departure.end({ departureId });
}

/**
 * Lets the session go on at `from`, and throws its copy away. Gives the error with which the copy was left, if it was.
 * That does no harm: it cannot start, and a later move replaces it.
 */
export async function cancelMove(options: MoveOptions & { force?: boolean }): Promise<WhittleError | undefined> {
  const { session, force } = options;
  const source = options.from.in(session);
  const target = options.to.in(session);
  const here = await source.move.status();
  checkIsAtSource(here, session);
  if (here.url !== undefined && here.url !== urlOf(target))
    throw new WhittleError("conflict", `${session} is being moved to ${here.url}. Give that as the destination.`);
  // Read first, so that what is thrown away is not the copy of a move that begins meanwhile.
  const there = await target.move.status().catch((error: WhittleError) => error);
  const isReached = !(there instanceof WhittleError);
  if (isReached && there.status === "here" && here.status === "released" && there.departureId === here.departureId)
    throw new WhittleError("conflict", `${session} runs at ${here.url} already. Run the move again, to finish it.`);
  await source.departure.cancel({ force });
  if (!isReached) return there;
  if (there.incarnation !== here.incarnation) return undefined;
  return target.arrival.cancel({ departureId: there.departureId }).catch((error: WhittleError) => error);
}
