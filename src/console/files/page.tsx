// The workspace. `?path=` names a folder or a file.
import { File as FileIcon, Folder as FolderIcon } from "lucide";
import type { JSX } from "preact";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { normalizePath, parentOf } from "../../../capabilities/paths.ts";
import type { Client } from "../../client/index.ts";
import type { FileEntry } from "../../contract/shapes.ts";
import { decodeText } from "../../contract/text.ts";
import { ActionButton, Icon, RemoveButton, UploadButton } from "../parts/controls.tsx";
import { confirmReplacingFiles, notify } from "../parts/dialogs.tsx";
import { count, Empty, Header, Load, Table, When } from "../parts/layout.tsx";
import { List, type Page, type Paging, TextFilter } from "../parts/list.tsx";
import { Block, Text } from "../parts/text.tsx";
import { linkTo, useGoOn, useParam, withParams } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { download } from "../state/input.ts";
import { unlessMissing, useLoad } from "../state/server.ts";
import { Image } from "./image.tsx";

const SHOWN_BYTES = 4 * 1024 * 1024;
const ROOT: FileEntry = { path: "/", type: "directory", size: 0, modifiedAt: "" };

const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
const linkToFile = (session: string, path: string): string =>
  withParams(linkTo(session, "files"), { path: path === "/" ? undefined : path });

async function entriesOf(
  client: Client,
  path: string,
  more: Partial<Paging> & { prefix?: string },
): Promise<Page<FileEntry>> {
  const folder = await client.files.get({ path, ...more });
  return folder instanceof Uint8Array ? { items: [], next: null } : { items: folder.entries, next: folder.next };
}

/** From its folder's list, so that a large file is not fetched to learn its size. */
async function entryAt(client: Client, path: string): Promise<FileEntry | null> {
  if (path === "/") return ROOT;
  const page = await unlessMissing(entriesOf(client, parentOf(path), { prefix: nameOf(path), limit: 1 }));
  return page?.items.find((entry) => entry.path === path) ?? null;
}

function Crumbs({ path }: { path: string }): JSX.Element {
  const { session } = useHere();
  const names = path.split("/").filter(Boolean);
  return (
    <nav class="crumbs" aria-label="Folders">
      <a href={linkToFile(session, "/")}>Workspace</a>
      {names.map((name, index) => (
        <>
          <span aria-hidden="true">/</span>
          <a href={linkToFile(session, `/${names.slice(0, index + 1).join("/")}`)}>
            <Text>{name}</Text>
          </a>
        </>
      ))}
    </nav>
  );
}

function Delete({ entry: { path, type }, then }: { entry: FileEntry; then?: () => void }): JSX.Element {
  const { client } = useHere();
  const recursive = type === "directory";
  const remove = async (): Promise<void> => {
    await client.files.delete({ path, recursive });
    then?.();
  };
  const detail = recursive ? "The folder and all that is in it are erased for good." : "It is erased for good.";
  return <RemoveButton verb="Delete" what={path} detail={detail} remove={remove} />;
}

function Upload({ folder }: { folder: string }): JSX.Element {
  const { client } = useHere();
  const take = async (files: File[]): Promise<void> => {
    const pathOf = ({ name }: File): string => normalizePath(`${folder}/${name}`);
    const large = files.find(({ size }) => size > LIMITS.fileBytes);
    if (large)
      throw new Error(
        `${large.name} is over ${formatBytes(LIMITS.fileBytes)}, the limit for a file. Nothing was uploaded.`,
      );
    const there = await Promise.all(files.map((file) => entryAt(client, pathOf(file))));
    const replaced = there.flatMap((entry) => entry?.path ?? []);
    if (!(await confirmReplacingFiles(replaced))) return;
    for (const file of files)
      await client.files.put({ path: pathOf(file), content: new Uint8Array(await file.arrayBuffer()) });
    notify(`${count(files.length, "file")} uploaded.`);
  };
  return (
    <UploadButton take={take} isMultiple look="button primary">
      Upload
    </UploadButton>
  );
}

function Folder({ path }: { path: string }): JSX.Element {
  const { session, me } = useHere();
  const prefix = useParam("q");
  return (
    <>
      <div class="filters">
        <TextFilter param="q" label="Name starts with" />
      </div>
      <List
        name={`files${path}`}
        filter={{ prefix }}
        size={50}
        load={(client, paging) => entriesOf(client, path, { ...paging, prefix })}
        empty={
          <Empty title={path === "/" ? "The workspace is empty" : "This folder is empty"}>
            <p>What code writes with state shows up here.</p>
          </Empty>
        }
      >
        {(entries) => (
          <Table
            head={["Name", "Size", "Changed", ""]}
            items={entries}
            keyOf={(entry) => entry.path}
            cells={(entry) => [
              <a class="named" href={linkToFile(session, entry.path)}>
                <Icon of={entry.type === "file" ? FileIcon : FolderIcon} />
                <Text>{nameOf(entry.path)}</Text>
              </a>,
              entry.type === "file" && formatBytes(entry.size),
              <When at={entry.modifiedAt} />,
              may(me, "agent") && <Delete entry={entry} />,
            ]}
          />
        )}
      </List>
    </>
  );
}

function Contents({ path, bytes }: { path: string; bytes: Uint8Array }): JSX.Element {
  if (/\.(png|jpe?g|gif|webp|avif)$/i.test(path)) return <Image bytes={bytes} alt={path} />;
  if (bytes.length === 0) return <p class="quiet">It is empty.</p>;
  try {
    return <Block text={decodeText(bytes, path).replaceAll("\r\n", "\n")} />;
  } catch {
    return <p class="quiet">It is not text in UTF-8 or UTF-16. Download it to open it.</p>;
  }
}

function FileView({ entry: { path, size, modifiedAt } }: { entry: FileEntry }): JSX.Element {
  const isLarge = size > SHOWN_BYTES;
  const loaded = useLoad(
    ["file", path, size, modifiedAt],
    async (client) => (await client.files.get({ path })) as Uint8Array,
    {
      fresh: "fixed",
      isOff: isLarge,
      keepsPrevious: true,
    },
  );
  return (
    <div class="card stack">
      <p class="quiet">
        {formatBytes(size)}, changed <When at={modifiedAt} />.
      </p>
      {isLarge ? (
        <p>It is too large to show here. Download it to open it.</p>
      ) : (
        <Load of={loaded}>{(bytes) => <Contents path={path} bytes={bytes} />}</Load>
      )}
    </div>
  );
}

export function Files(): JSX.Element {
  const { client, session, me } = useHere();
  const goOn = useGoOn();
  const path = normalizePath(useParam("path") ?? "/");
  const loaded = useLoad(["entry", path], (reader) => entryAt(reader, path));
  const entry = loaded.value;
  const save = async (): Promise<void> =>
    download(nameOf(path), (await client.files.get({ path })) as Uint8Array<ArrayBuffer>);
  return (
    <>
      <Header title="Files" about="The workspace that this session's code reads and writes.">
        {path !== "/" && may(me, "approver") && (
          <a href={withParams(linkTo(session, "audit"), { tab: "events", path })}>Who changed this</a>
        )}
        {entry?.type === "file" && may(me, "agent") && (
          <Delete entry={entry} then={() => goOn(linkToFile(session, parentOf(path)))} />
        )}
        {entry?.type === "file" && <ActionButton act={save}>Download</ActionButton>}
        {entry?.type === "directory" && may(me, "agent") && <Upload folder={path} />}
      </Header>
      <Crumbs path={path} />
      <Load of={loaded}>
        {(found) => {
          if (!found) return <Empty title="There is no such file or folder" />;
          return found.type === "file" ? <FileView key={path} entry={found} /> : <Folder key={path} path={path} />;
        }}
      </Load>
    </>
  );
}
