// The tools that the MCP conformance suite calls, when this is deployed as `test`.
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const image = { type: "image", data: PIXEL, mimeType: "image/png" };
const resource = { type: "resource", resource: { uri: "test://note", mimeType: "text/plain", text: "A note." } };

/** Give text. */
export const simple_text = () => "Some text.";
/** Give an image. */
export const image_content = () => ({ content: [image] });
/** Give a sound. */
export const audio_content = () => ({ content: [{ type: "audio", data: "UklGRg==", mimeType: "audio/wav" }] });
/** Give a resource. */
export const embedded_resource = () => ({ content: [resource] });
/** Give several kinds. */
export const multiple_content_types = () => ({ content: [{ type: "text", text: "Three kinds." }, image, resource] });
/** Fail. */
export function error_handling(): never {
  throw new Error("This fails on purpose.");
}
