// Signs in, and then hands over to the shell.
import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Client, createClient, type Output, WhittleError } from "../client/index.ts";
import { Failure } from "./parts/layout.tsx";
import { fieldsOf } from "./session.ts";
import { Shell } from "./shell.tsx";
import "./style/base.css";
import "./style/layout.css";
import "./style/parts.css";
import "./style/effects.css";

const STORED_KEY = "whittle.key";

/** The link that `whittle serve` prints has the key after the #, which no server or proxy sees. */
function keyInLink(): string | undefined {
  const key = /^#key=(.+)/.exec(location.hash)?.[1];
  if (key) history.replaceState(null, "", "/");
  return key && decodeURIComponent(key);
}

function App(): JSX.Element | null {
  const [state, setState] = useState<{ client?: Client; me?: Output<"me">; error?: Error }>();
  const signIn = async (key: string | null): Promise<void> => {
    if (!key) return setState({});
    try {
      const client = createClient({ url: location.origin, key });
      setState({ client, me: await client.me() });
      localStorage.setItem(STORED_KEY, key);
    } catch (error) {
      if (error instanceof WhittleError && error.code === "unauthorized" && key === localStorage.getItem(STORED_KEY))
        localStorage.removeItem(STORED_KEY);
      setState({ error: error as Error });
    }
  };
  useEffect(() => {
    void signIn(keyInLink() ?? localStorage.getItem(STORED_KEY));
    addEventListener("hashchange", () => location.hash.startsWith("#key=") && void signIn(keyInLink() ?? null));
  }, []);

  if (!state) return null;
  const signOut = (): void => {
    localStorage.removeItem(STORED_KEY);
    setState({});
  };
  if (state.client && state.me) return <Shell root={state.client} me={state.me} signOut={signOut} />;
  return (
    <main class="sign-in">
      <form
        class="card stack"
        onSubmit={(event) => (event.preventDefault(), void signIn(fieldsOf(event.currentTarget).key!.trim()))}
      >
        <h1 class="brand">Whittle</h1>
        <label>
          Admin key or token
          <input name="key" type="password" autocomplete="current-password" required autofocus />
        </label>
        <Failure error={state.error} />
        <button class="primary">Sign in</button>
        <p class="quiet">
          It is kept in this browser until you sign out. A local server has its key in .whittle/admin-key.
        </p>
      </form>
    </main>
  );
}

render(<App />, document.body);
