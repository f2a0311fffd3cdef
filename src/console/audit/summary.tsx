// What an extension did, or what happened in a period. Each figure opens its events.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Output } from "../../client/index.ts";
import { ByWhom, Load, Table, When } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { linkHere, linkTo, type Params, withParams } from "../state/address.ts";
import { useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import type { Filter } from "./filters.tsx";

type Summed = Output<"audit.summary">;

const FIRST = 6;

function useFirst<Item>(all: Item[]): [Item[], JSX.Element | false] {
  const [isWhole, setWhole] = useState(false);
  const more = !isWhole && all.length > FIRST && (
    <button type="button" class="link" onClick={() => setWhole(true)}>
      Show all {all.length}
    </button>
  );
  return [isWhole ? all : all.slice(0, FIRST), more];
}

function Figures({
  title,
  figures,
  isCut,
  linkOf,
}: {
  title: string;
  figures: Summed["hosts"];
  isCut?: boolean;
  linkOf: (name: string) => string;
}): JSX.Element {
  const [shown, more] = useFirst(figures);
  return (
    <section class="card figures" aria-label={title}>
      <h2>
        {title} <span class="status">{`${figures.length}${isCut ? "+" : ""}`}</span>
      </h2>
      {figures.length === 0 && <p class="quiet">None.</p>}
      <ul>
        {shown.map(({ name, count, lastAt }) => (
          <li key={name}>
            <a href={linkOf(name)}>
              <code>
                <Text>{name}</Text>
              </code>
              <span class="quiet">
                <When at={lastAt} />
              </span>
              <strong>{count.toLocaleString("en")}×</strong>
            </a>
          </li>
        ))}
      </ul>
      {more}
      {isCut && <p class="notice">Only the most frequent are listed. Ask about a shorter period, or one extension.</p>}
    </section>
  );
}

function Versions({ versions, isCut }: { versions: Summed["versions"]; isCut: boolean }): JSX.Element {
  const { session } = useHere();
  const [shown, more] = useFirst(versions);
  return (
    <section class="stack" aria-label="Versions">
      <h2>Who approved which version</h2>
      {versions.length === 0 ? (
        <p class="quiet">No version was deployed.</p>
      ) : (
        <Table
          head={["Version", "Deployed", "Approved by", "Code"]}
          items={shown}
          keyOf={({ seq }) => seq}
          cells={({ seq, extension, version, digest, rollbackOf, deployedBy, deployedAt, approvedBy, approvalId }) => [
            <>
              <a href={linkHere({ event: seq })}>
                {extension} v{version}
              </a>{" "}
              {rollbackOf && <span class="quiet">back to v{rollbackOf}</span>}
            </>,
            <ByWhom actor={deployedBy} at={deployedAt} />,
            approvalId ? (
              <a href={withParams(linkTo(session, "audit"), { tab: "events", search: approvalId })}>
                <Text>{approvedBy?.subject ?? "Its approval"}</Text>
              </a>
            ) : (
              <span class="quiet">
                {deployedBy.role === "admin" ? "Not asked: the admin's own" : "Not asked: within the policy"}
              </span>
            ),
            <a
              class="mono"
              href={withParams(linkTo(session, "extensions", extension), {
                tab: "versions",
                from: version - 1,
                to: version,
              })}
            >
              {digest.slice(0, 12)}
            </a>,
          ]}
        />
      )}
      {more}
      {isCut && <p class="notice">Only the latest are listed. Ask about a shorter period, or one extension.</p>}
    </section>
  );
}

export function Summary({ scope }: { scope: Pick<Filter, "extension" | "since" | "until"> }): JSX.Element {
  const { session } = useHere();
  const loaded = useLoad(["summary", scope], (client) => client.audit.summary(scope), { fresh: "slow" });
  const base = withParams(linkTo(session, "audit"), scope);
  const eventsWith = (params: Params): string => withParams(base, { tab: "events", ...params });
  return (
    <Load of={loaded}>
      {({ events, extensions, hosts, secrets, files, denials, versions, incomplete }) => (
        <>
          {events === 0 && (
            <p class="notice">
              <Text>
                {scope.extension
                  ? `No event is about an extension named "${scope.extension}" in this period.`
                  : "No event falls in this period."}
              </Text>
            </p>
          )}
          <div class="summary">
            <Figures
              title="Hosts contacted"
              figures={hosts}
              isCut={incomplete.includes("hosts")}
              linkOf={(host) => eventsWith({ host })}
            />
            <Figures
              title="Secrets used"
              figures={secrets}
              isCut={incomplete.includes("secrets")}
              linkOf={(secret) => eventsWith({ secret })}
            />
            <Figures title="Files written or deleted" figures={files} linkOf={(path) => eventsWith({ path })} />
            <Figures title="Denials" figures={denials} linkOf={(type) => eventsWith({ type })} />
          </div>
          {!scope.extension && (
            <Figures
              title="Extensions"
              figures={extensions}
              isCut={incomplete.includes("extensions")}
              linkOf={(extension) => withParams(base, { extension })}
            />
          )}
          <Versions versions={versions} isCut={incomplete.includes("versions")} />
        </>
      )}
    </Load>
  );
}
