import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";

/** Drawn as a PNG whatever the bytes are, so they cannot be a page. A browser still tells the other kinds of picture apart. */
export function Image({ bytes, alt }: { bytes: Uint8Array; alt: string }): JSX.Element {
  const url = useMemo(
    () => URL.createObjectURL(new Blob([bytes as Uint8Array<ArrayBuffer>], { type: "image/png" })),
    [bytes],
  );
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  const [broken, setBroken] = useState<string>();
  if (broken === url) return <p class="quiet">It is not a picture that this browser can show.</p>;
  return <img class="screenshot" src={url} alt={alt} onError={() => setBroken(url)} />;
}
