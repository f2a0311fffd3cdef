// Takes the log away, and checks it: this browser hashes every event itself.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type AuditEvent, type Client, lines } from "../../client/index.ts";
import type { Checkpoint } from "../../client/verify.ts";
import { ActionButton, UploadButton } from "../parts/controls.tsx";
import { count } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { useHere } from "../state/here.ts";
import { download, parseJson, textOfFile } from "../state/input.ts";
import type { Filter } from "./filters.tsx";

/** A checkpoint is well under this. A file that is not is most likely an export. */
const CHECKPOINT_BYTES = 100_000;

export function Exports({ filter }: { filter: Filter }): JSX.Element {
  const { client, session } = useHere();
  const saveNdjson = async (): Promise<void> =>
    download(`${session}-audit.ndjson`, await new Response(await client.audit.export(filter)).blob());
  const saveCsv = async (): Promise<void> => {
    const { CSV_HEAD, csvLine } = await import("../../client/audit-csv.ts");
    const parts: Blob[] = [];
    const rows = [CSV_HEAD];
    for await (const line of lines(await client.audit.export(filter)))
      if (rows.push(csvLine(JSON.parse(line) as AuditEvent)) >= 10_000) parts.push(new Blob(rows.splice(0)));
    download(`${session}-audit.csv`, ...parts, new Blob(rows));
  };
  return (
    <>
      <ActionButton act={saveCsv}>Export CSV</ActionButton>
      <ActionButton act={saveNdjson}>Export NDJSON</ActionButton>
    </>
  );
}

async function verifier(): Promise<typeof import("../../client/verify.ts")> {
  if (!isSecureContext)
    throw new Error("A browser checks signatures only over HTTPS or on localhost. Use `whittle audit verify`.");
  return import("../../client/verify.ts");
}

/** What "Save a checkpoint" or `whittle audit checkpoint` wrote, or a bare JWT. Keys that were saved with it come first. */
async function checkpointIn(file: File, client: Client): Promise<Checkpoint> {
  const notOne = new Error(
    `${file.name} is not a checkpoint. Choose a file from "Save a checkpoint" or \`whittle audit checkpoint\`.`,
  );
  const text = file.size < CHECKPOINT_BYTES ? (await textOfFile(file)).trim() : "";
  if (text.includes('"hash"')) throw notOne;
  const saved = (text.startsWith("{") ? parseJson(text, file.name) : { checkpoint: text }) as {
    checkpoint?: unknown;
    jwks?: object;
  };
  if (typeof saved.checkpoint !== "string" || !saved.checkpoint.startsWith("eyJ")) throw notOne;
  const { openCheckpoint } = await verifier();
  return openCheckpoint(saved.checkpoint, saved.jwks ?? (await client.jwks())).catch((error: Error) => {
    throw new Error(`The signature of ${file.name} does not verify: ${error.message}.`);
  });
}

export function Verify(): JSX.Element {
  const { client, session } = useHere();
  const [said, say] = useState<{ text: string; look: string }>();

  const check = async (
    open: () => Promise<Checkpoint>,
    ifItHolds: (signed: number, later: number) => string,
  ): Promise<void> => {
    try {
      say({ text: "Checking…", look: "notice" });
      const checkpoint = await open();
      if (checkpoint.session !== session)
        throw new Error(
          `That checkpoint is of the session "${checkpoint.session}". Open that session, and check it there.`,
        );
      const { verifyChain } = await verifier();
      const verdict = await verifyChain(lines(await client.audit.export()), checkpoint, (seq) => {
        say({ text: `Checking event ${seq.toLocaleString("en")}…`, look: "notice" });
        return new Promise((resolve) => setTimeout(resolve));
      });
      if (verdict.ok)
        return say({ text: ifItHolds(verdict.signed, verdict.events - verdict.signed), look: "notice good" });
      const isCut = verdict.problem === "missing";
      throw new Error(
        `The log does not verify. ${isCut ? `Event ${verdict.seq} is missing from it.` : verdict.message}`,
      );
    } catch (error) {
      say({ text: (error as Error).message, look: "failure" });
    }
  };
  const checkNow = (): Promise<void> =>
    check(
      async () => (await verifier()).openCheckpoint((await client.audit.checkpoint()).checkpoint, await client.jwks()),
      (signed, later) =>
        `The chain holds: this browser hashed ${count(signed + later, "event")}, up to a signed checkpoint.`,
    );
  const checkSaved = ([file]: File[]): Promise<void> =>
    check(
      () => checkpointIn(file!, client),
      (signed, later) =>
        `The log still has the ${count(signed, "event")} that ${file!.name} signed, unchanged, and ${later.toLocaleString("en")} more that chain on.`,
    );
  const save = async (): Promise<void> =>
    download(
      `${session}-checkpoint.json`,
      JSON.stringify({ ...(await client.audit.checkpoint()), jwks: await client.jwks() }),
    );

  return (
    <>
      <div class="summary">
        <section class="card stack">
          <h2>Is the chain whole?</h2>
          <p class="quiet">
            This browser hashes every event, and compares the last with a checkpoint that the server signs now.
          </p>
          <div class="row">
            <ActionButton act={checkNow}>Verify the chain</ActionButton>
          </div>
        </section>
        <section class="card stack">
          <h2>Has it been rewritten?</h2>
          <p class="quiet">
            Whoever has the server's keys could write a whole new chain. Only a checkpoint that you kept elsewhere shows
            that.
          </p>
          <div class="row">
            <ActionButton act={save}>Save a checkpoint</ActionButton>
            <UploadButton take={checkSaved}>Check a saved one</UploadButton>
          </div>
        </section>
      </div>
      <div role="status">
        {said && (
          <p class={said.look}>
            <Text>{said.text}</Text>
          </p>
        )}
      </div>
    </>
  );
}
