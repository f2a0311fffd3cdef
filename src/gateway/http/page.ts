// A page with one message, for someone who has come from another site.
import { html } from "hono/html";
import { CONSOLE_FILES } from "./console.ts";

/** `back` is the text of a link to the console. */
export async function page(title: string, text: string, status: number, back?: string): Promise<Response> {
  const body = await html`<!doctype html>
    <html lang="en">
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <meta name="color-scheme" content="light dark" />
      <title>${title} · Whittle</title>
      <link rel="icon" href="${CONSOLE_FILES}/icon.svg" />
      <link rel="stylesheet" href="${CONSOLE_FILES}/main.css" />
      <main class="sign-in">
        <div class="card stack">
          <h1>${title}</h1>
          <p>${text}</p>
          ${back && html`<a href="/">${back}</a>`}
        </div>
      </main>
    </html>`;
  return new Response(String(body), {
    status,
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": "default-src 'none'; style-src 'self'; img-src 'self'; frame-ancestors 'none'",
      "cache-control": "no-store",
      "referrer-policy": "no-referrer",
      "x-content-type-options": "nosniff",
    },
  });
}
