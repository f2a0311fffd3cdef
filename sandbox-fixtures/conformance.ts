// The tools that the MCP conformance suite calls, when this is deployed as `test`.
// The trial puts its own listener in place of deployer.example.
export const capabilities = { net: ["deployer.example"] };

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
/** Take long enough for three reports of progress. */
export const tool_with_progress = () => new Promise<string>((resolve) => setTimeout(() => resolve("Done."), 21_000));
/** Log, which must not reach the client as a notification. */
export const logging_tool = () => console.log("A line.");
/**
 * Need a person, which must not reach the client as a request.
 * @approval
 */
export const streaming_elicitation = () => "Approved.";
/** Answer on the first stream. */
export const reconnection = () => "Done.";
/** Have another extension deployed, which no tool can do itself. */
export const trigger_tool_change = async () => (await fetch("http://deployer.example/")).ok;
