import type { JSX } from "preact";
import { useEffect, useMemo } from "preact/hooks";

/** Drawn as a PNG whatever the bytes are, so they cannot be a page. A browser still tells the other kinds of picture apart. */
export function Image({ bytes, alt }: { bytes: Uint8Array; alt: string }): JSX.Element {
  const url = useMemo(
    () => URL.createObjectURL(new Blob([bytes as Uint8Array<ArrayBuffer>], { type: "image/png" })),
    [bytes],
  );
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return <img class="screenshot" src={url} alt={alt} />;
}
