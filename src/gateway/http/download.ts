// A large answer is still on its way long after its handler has returned, and a server that is stopping waits for it.
import { waitUntil } from "cloudflare:workers";
import { shutdown } from "../../kernel/shutdown.ts";

/** A smaller one fits in the connection's buffers. */
const LARGE = 256 * 1024;

export function asDownload(body: BodyInit | null): BodyInit | null {
  const length = typeof body === "string" || body instanceof Uint8Array ? body.length : undefined;
  if (!(body instanceof ReadableStream) && (length ?? 0) < LARGE) return body;
  const bytes = typeof body === "string" ? new TextEncoder().encode(body) : body;
  const { readable, writable } =
    bytes instanceof Uint8Array ? new FixedLengthStream(bytes.length) : new IdentityTransformStream();
  shutdown.setBusy(readable, true);
  waitUntil(
    new Response(bytes)
      .body!.pipeTo(writable)
      // The client has left, or has been told by the stream's breaking off.
      .catch(() => undefined)
      .finally(() => shutdown.setBusy(readable, false)),
  );
  return readable;
}
