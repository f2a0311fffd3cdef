// The conductor is the chat of a session of its own, and its proposals are that session's approvals.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { CONDUCTOR } from "../../contract/names.ts";
import { Chat } from "../chat/page.tsx";
import { HereContext, useHere } from "../state/here.ts";

export function Conductor(): JSX.Element {
  const { client, me } = useHere();
  const here = useMemo(() => ({ client: client.in(CONDUCTOR), session: CONDUCTOR, me }), [client, me]);
  return (
    <HereContext.Provider value={here}>
      <Chat />
    </HereContext.Provider>
  );
}
