// The console's pages, in the order of its menu.
import {
  ArrowLeftRight,
  Blocks,
  BookCopy,
  Bot,
  CalendarClock,
  Folder,
  type IconNode,
  Inbox,
  Library as Shelves,
  LayoutGrid,
  ListTree,
  MessageSquare,
  Play,
  ScrollText,
  Settings as Cog,
  WandSparkles,
  Webhook,
} from "lucide";
import type { JSX } from "preact";
import { Conductor } from "./account/conductor.tsx";
import { AccountLog } from "./account/log.tsx";
import { Sessions } from "./account/sessions.tsx";
import { Templates } from "./account/templates.tsx";
import { Approvals } from "./approvals/page.tsx";
import { Audit } from "./audit/page.tsx";
import { Agents } from "./chat/agents.tsx";
import { Chat } from "./chat/page.tsx";
import { PastCalls } from "./executions/calls.tsx";
import { Fibers } from "./executions/fibers.tsx";
import { Executions } from "./executions/page.tsx";
import { Library } from "./extensions/library.tsx";
import { Extensions } from "./extensions/page.tsx";
import { Files } from "./files/page.tsx";
import { Settings } from "./settings/page.tsx";
import { Triggers } from "./triggers/page.tsx";

export interface PageEntry {
  path: string;
  title: string;
  group: string;
  icon: IconNode;
  Page: (props: { id?: string }) => JSX.Element;
  /** Beside the admin. */
  roles: string[];
  /** It is about all sessions, so a session's own token cannot open it. */
  isAccounts?: true;
}

const WORKERS = ["approver", "agent"];
const ALL = [...WORKERS, "auditor"];
const OF_ACCOUNT: Pick<PageEntry, "group" | "roles" | "isAccounts"> = { group: "Account", roles: [], isAccounts: true };

export const PAGES: PageEntry[] = [
  { path: "approvals", title: "Approvals", group: "Review", icon: Inbox, Page: Approvals, roles: WORKERS },
  { path: "audit", title: "Audit log", group: "Review", icon: ScrollText, Page: Audit, roles: ["approver", "auditor"] },
  { path: "chat", title: "Chat", group: "Build", icon: MessageSquare, Page: Chat, roles: WORKERS },
  { path: "extensions", title: "Extensions", group: "Build", icon: Blocks, Page: Extensions, roles: ALL },
  { path: "library", title: "Library", group: "Build", icon: Shelves, Page: Library, roles: ALL },
  { path: "files", title: "Files", group: "Build", icon: Folder, Page: Files, roles: WORKERS },
  { path: "triggers", title: "Triggers", group: "Build", icon: Webhook, Page: Triggers, roles: [] },
  { path: "executions", title: "Executions", group: "Activity", icon: Play, Page: Executions, roles: ALL },
  { path: "calls", title: "Calls", group: "Activity", icon: ArrowLeftRight, Page: PastCalls, roles: ALL },
  { path: "fibers", title: "Fibers", group: "Activity", icon: CalendarClock, Page: Fibers, roles: WORKERS },
  { path: "agents", title: "Sub-agents", group: "Activity", icon: Bot, Page: Agents, roles: WORKERS },
  { path: "settings", title: "Settings", group: "Manage", icon: Cog, Page: Settings, roles: WORKERS },
  { ...OF_ACCOUNT, path: "sessions", title: "Sessions", icon: LayoutGrid, Page: Sessions },
  { ...OF_ACCOUNT, path: "templates", title: "Templates", icon: BookCopy, Page: Templates },
  { ...OF_ACCOUNT, path: "log", title: "Account log", icon: ListTree, Page: AccountLog, roles: ["auditor"] },
  { ...OF_ACCOUNT, path: "conductor", title: "Conductor", icon: WandSparkles, Page: Conductor },
];
