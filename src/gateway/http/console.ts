// Serves the console. Its page may load only its own files, and talk only to this origin.
import { Hono } from "hono";
import { WhittleError } from "../../contract/errors.ts";
import type { Env } from "../../session/settings.ts";

/** A digest of the console's files. The build provides it. */
declare const CONSOLE_BUILD: string;

export const CONSOLE_FILES = `/console/${CONSOLE_BUILD}`;

const TYPES: Record<string, string> = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" };

function page(): Response {
  // The editor writes a style sheet of its own.
  const nonce = crypto.randomUUID();
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Whittle</title>
<link rel="icon" href="${CONSOLE_FILES}/icon.svg">
<link rel="stylesheet" href="${CONSOLE_FILES}/main.css">
<script type="module" src="${CONSOLE_FILES}/main.js" nonce="${nonce}"></script>
<body><noscript>The console needs JavaScript. The API is described at /openapi.json.</noscript></body>
</html>`;
  const policy = `default-src 'none'; script-src 'self'; style-src 'self' 'nonce-${nonce}'; img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`;
  return new Response(html, {
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": policy,
      "cache-control": "no-store",
      "referrer-policy": "no-referrer",
      "x-content-type-options": "nosniff",
    },
  });
}

export const consoleRoutes = new Hono<{ Bindings: Env }>()
  .get("/", page)
  .get("/console/:build/:file", async ({ env, req }) => {
    const file = req.param("file");
    const type = TYPES[/^[\w-]+\.(js|css|svg)$/.exec(file)?.[1] ?? ""];
    const asset = type ? await env.ASSETS.fetch(`https://assets/console/${file}`) : undefined;
    if (!asset?.ok) throw new WhittleError("not_found", "The console has no such file. Reload the page.");
    return new Response(asset.body, {
      headers: {
        "content-type": `${type}; charset=utf-8`,
        "cache-control": "max-age=31536000, immutable",
        "x-content-type-options": "nosniff",
      },
    });
  });
