// The conductor is the chat of a session of its own, and its proposals are that session's approvals.
import type { JSX } from "preact";
import { CONDUCTOR } from "../../contract/names.ts";
import { Chat } from "../chat/page.tsx";
import { InSession } from "../parts/in-session.tsx";

export function Conductor(): JSX.Element {
  return (
    <InSession session={CONDUCTOR}>
      <Chat />
    </InSession>
  );
}
