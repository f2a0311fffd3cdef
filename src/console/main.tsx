// Signs in, and then hands over to the shell.
import { QueryClientProvider } from "@tanstack/preact-query";
import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { createClient } from "../client/index.ts";
import { Failure } from "./parts/layout.tsx";
import { Shell } from "./shell.tsx";
import { keepFocus } from "./state/focus.ts";
import { anchorToPointer, guardRepeats } from "./state/pointer.ts";
import { cache } from "./state/server.ts";
import { issuerLink, signedIn, signIn, start } from "./state/sign-in.ts";
import { Store, useStore } from "./state/store.ts";
import "./style/base.css";
import "./style/layout.css";
import "./style/parts.css";
import "./style/effects.css";
import "./style/approvals.css";
import "./style/audit.css";
import "./style/chat.css";
import "./style/account.css";

/** Null for a server that has none, and undefined until it has said. A page asks only until then. */
const knownIssuer = new Store<string | null | undefined>(undefined);

function SignInForm({ why }: { why?: string }): JSX.Element {
  const [key, setKey] = useState("");
  const issuer = useStore(knownIssuer);
  useEffect(() => {
    if (issuer !== undefined) return;
    // A server that does not answer is told of below.
    createClient({ url: location.origin, key: "" })
      .signIn()
      .then(
        (answer) => knownIssuer.set(answer.issuer),
        () => undefined,
      );
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    void signIn(key.trim());
  };
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <h1 class="brand">Whittle</h1>
        {issuer && (
          <a class="button primary" href={issuerLink()}>
            Sign in with {new URL(issuer).host}
          </a>
        )}
        <label>
          Admin key or token
          <input
            type="password"
            autocomplete="current-password"
            required
            autofocus
            value={key}
            onInput={({ currentTarget }) => setKey(currentTarget.value)}
          />
        </label>
        <Failure error={why === undefined ? undefined : new Error(why)} />
        <button class={issuer ? "" : "primary"}>Sign in</button>
        <p class="quiet">
          It is kept in this browser until you sign out. A local server has its key in .whittle/admin-key.
        </p>
      </form>
    </main>
  );
}

function App(): JSX.Element | null {
  const now = useStore(signedIn);
  if (now.state === "checking") return null;
  if (now.state === "out") return <SignInForm why={now.why} />;
  if (now.state === "unreachable") return <SignInForm why={`${now.why} This page keeps trying.`} />;
  return (
    <QueryClientProvider client={cache}>
      <Shell key={now.client.options.key} root={now.client} me={now.me} />
    </QueryClientProvider>
  );
}

// What one person was shown is not for the next.
signedIn.subscribe(() => cache.clear());
guardRepeats();
anchorToPointer();
keepFocus();
start();
render(<App />, document.body);
