/** The web globals that guest code may name: those of the web standards that work inside a sandbox. */
export const WEB_GLOBALS = `
  AbortController AbortSignal Blob ByteLengthQueuingStrategy CompressionStream CountQueuingStrategy Crypto CryptoKey
  CustomEvent DOMException DecompressionStream Event EventTarget File FormData Headers MessageChannel MessageEvent
  MessagePort ReadableByteStreamController ReadableStream ReadableStreamBYOBReader ReadableStreamDefaultController
  ReadableStreamDefaultReader Request Response SubtleCrypto TextDecoder TextDecoderStream TextEncoder TextEncoderStream
  TransformStream TransformStreamDefaultController URL URLPattern URLSearchParams WritableStream
  WritableStreamDefaultController WritableStreamDefaultWriter atob btoa clearInterval clearTimeout console crypto fetch
  navigator performance queueMicrotask self setInterval setTimeout structuredClone`
  .trim()
  .split(/\s+/);
