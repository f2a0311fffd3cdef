/** Text as a body. The generator runs only as fast as the client reads, and is ended when the client leaves. */
export function streamOf(generate: () => AsyncGenerator<string>): ReadableStream<Uint8Array> {
  const parts = generate();
  const encoder = new TextEncoder();
  return new ReadableStream({
    // Only a stream of bytes crosses RPC.
    type: "bytes",
    async pull(controller): Promise<void> {
      let part = await parts.next();
      while (!part.done && part.value === "") part = await parts.next();
      if (part.done) controller.close();
      else controller.enqueue(encoder.encode(part.value));
    },
    cancel: () => void parts.return(undefined),
  });
}
