import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { HereContext, useHere } from "../state/here.ts";

/** What is inside reads and changes this session, and not the page's. */
export function InSession({ session, children }: { session: string; children: ComponentChildren }): JSX.Element {
  const { client, me } = useHere();
  const here = useMemo(() => ({ client: client.in(session), session, me }), [client, session, me]);
  return <HereContext.Provider value={here}>{children}</HereContext.Provider>;
}
