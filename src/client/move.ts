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
  /** For a session that was released: it runs elsewhere, or with `cancelMove`, nowhere. This is taken on trust. */
  force?: boolean;
  onProgress?: (progress: { rows: number; of: number }) => void;
}

const urlOf = ({ options }: Client): string => options.url.replace(/\/+$/, "");

const conflict = (message: string): WhittleError => new WhittleError("conflict", message);

function checkIsAtSource({ status, url }: MoveStatus, session: string): void {
  if (status === "none")
    throw new WhittleError(
      "not_found",
      `There is no session ${session} to move. \`whittle sessions list\` lists them.`,
    );
  if (status === "moved") throw new WhittleError("moved", `The session ${session} has moved to ${url}.`, { url });
  if (status === "arriving" || status === "ready")
    throw conflict(
      `${session} is still arriving from ${url}. Finish that move from there, or throw this copy away with \`whittle sessions rm\`.`,
    );
}

/** Until this has ended, the source can take the session back. Gives the id of the departure. */
async function copy(source: Client, destination: Client, known: MoveStatus, options: MoveOptions): Promise<string> {
  const { format, incarnation = "", template } = known;
  const { key, departureId: before } = await destination.arrival.begin({
    from: urlOf(source),
    format,
    incarnation,
    template,
  });
  const { manifest } = await source.departure
    .begin({ to: urlOf(destination), key: key as never })
    .catch(async (error: WhittleError) => {
      // It has not stopped for this destination, which need not keep its name.
      const isRefused = error.code !== "unavailable" && before === undefined;
      if (isRefused) await destination.arrival.cancel({}).catch(() => undefined);
      throw error;
    });
  const of = Object.values(manifest.rows).reduce((sum, count) => sum + count, 0);
  let { after } = await destination.arrival.expect({ manifest });
  while (typeof after === "string") {
    const stored = await destination.arrival.page({ content: await source.departure.page({ after }) });
    options.onProgress?.({ rows: stored.rows ?? 0, of });
    after = stored.after;
  }
  await destination.arrival.check({ departureId: manifest.departureId });
  return manifest.departureId;
}

/** Resolves once the session runs at `to`, and is erased at `from`. If it was so already, nothing is done. */
export async function moveSession(options: MoveOptions): Promise<void> {
  const { session, force } = options;
  const source = options.from.in(session);
  const destination = options.to.in(session);
  const atSource = await source.move.status();
  const atDestination = await destination.move.status();
  if (atSource.status === "moved" && atSource.url === urlOf(destination)) {
    if (atDestination.status === "here") return;
    const { url } = atSource;
    throw new WhittleError("moved", `${session} has moved to ${url}, and is no longer there.`, { url });
  }
  checkIsAtSource(atSource, session);

  const releasedAs = atSource.status === "released" ? atSource.departureId : undefined;
  if (releasedAs && atDestination.departureId !== releasedAs) {
    if (force) return source.departure.end({ departureId: releasedAs });
    throw conflict(
      `${session} was released to ${atSource.url}, and ${urlOf(destination)} has no copy of it. If it has moved on from there, erase what is left here with --force alone. If no copy of it can run, take it back with --cancel --force.`,
    );
  }
  const departureId = releasedAs ?? (await copy(source, destination, atSource, options));
  const { release } = await source.departure.release({ departureId });
  await destination.arrival.start({ departureId, release });
  await source.departure.end({ departureId });
}

/** Only a destination that is gone is taken on trust. One that answers has to show that the session cannot run there. */
async function takeBack(
  source: Client,
  destination: Client,
  { departureId }: MoveStatus,
): Promise<WhittleError | undefined> {
  const { session } = source.options;
  const discard = async (): Promise<void> => {
    const before = await destination.move.status();
    if (before.departureId === departureId) await destination.arrival.cancel({ departureId });
    const after = await destination.move.status();
    if (after.departureId === departureId)
      throw conflict(`${session} runs at ${urlOf(destination)} already. Run the move again, to finish it.`);
    if (after.status === "moved" && after.url !== urlOf(source))
      throw conflict(
        `${session} has moved on to ${after.url}. If no copy of it can run all the same, delete its name at ${urlOf(destination)} first.`,
      );
  };
  const leftWith = await discard().catch((error: WhittleError) => {
    if (error.details?.reached === false) return error;
    throw error;
  });
  await source.departure.cancel({ force: true });
  return leftWith ?? undefined;
}

/**
 * Lets the session go on at `from`, and throws its copy away. Gives the error with which the copy was left, if it was.
 * A later move replaces that copy.
 */
export async function cancelMove(options: MoveOptions): Promise<WhittleError | undefined> {
  const { session, force } = options;
  const source = options.from.in(session);
  const destination = options.to.in(session);
  const atSource = await source.move.status();
  checkIsAtSource(atSource, session);
  if (atSource.url !== undefined && atSource.url !== urlOf(destination))
    throw conflict(`${session} is being moved to ${atSource.url}. Give that as the destination.`);
  if (atSource.status === "released" && force) return takeBack(source, destination, atSource);

  // Read first, so that what is thrown away is not the copy of a move that begins meanwhile.
  const atDestination = await destination.move.status().catch((error: WhittleError) => error);
  await source.departure.cancel({});
  if (atDestination instanceof WhittleError) return atDestination;
  if (atDestination.incarnation !== atSource.incarnation) return undefined;
  return destination.arrival.cancel({ departureId: atDestination.departureId }).catch((error: WhittleError) => error);
}
