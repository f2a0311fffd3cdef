// The files of one request. A file goes as a file only if the provider will take it. Of any other the model is told.
import type { FileUIPart } from "ai";
import { Buffer } from "node:buffer";
import { LIMITS } from "../../../capabilities/limits.ts";
import { clip } from "../../contract/clip.ts";
import { binaryOf, modelImage } from "../../contract/model-image.ts";
import type { FileItem, Item } from "../../contract/model-result.ts";
import { sha256 } from "../../storage/ids.ts";

/** With more images than this, Anthropic takes only small ones. */
const FEW = { images: 20, pixels: 2000 };

const TEXT = /^text\/|[/+](json|xml|yaml|javascript)\b/;

export class RequestFiles {
  /** `isNew` until an answer has followed it. */
  readonly sent: { thing: string; isNew: boolean }[] = [];
  /** An image was left out for want of room. */
  isCrowded = false;
  /** The message that the next files are in. A refusal need not name its file, so each is tried afresh in another message. */
  place = "";
  #images = 0;
  #longestSide = 0;

  constructor(
    private readonly takesPdf: boolean,
    private readonly isRefused: (thing: string) => boolean,
  ) {}

  /** The file, or what to say of it. */
  attached({ url, mediaType, filename = "A file" }: FileUIPart): FileItem | string {
    const name = `${filename} (${mediaType})`;
    if (!url.startsWith("data:")) return `${name} is now in the workspace, at ${url.replace(/^\/files/, "")}.`;
    const data = url.slice(url.indexOf(",") + 1);
    if (TEXT.test(mediaType))
      return `${name} is attached:\n${clip(Buffer.from(data, "base64").toString(), 3 * LIMITS.modelCharacters)}`;
    const isPdf = this.takesPdf && mediaType === "application/pdf";
    if (!isPdf && !mediaType.startsWith("image/")) return `${name} is attached, in a form that you cannot read.`;
    const file = isPdf ? this.#pdf(data) : this.#image(data);
    return typeof file === "string" ? `${name} is attached, and not shown: ${file}.` : file;
  }

  readonly returned = (base64: string): Item => {
    const file = this.#image(base64);
    return typeof file === "string" ? { type: "text", text: `An image is not shown: ${file}.` } : file;
  };

  markAnswered(): void {
    for (const file of this.sent) file.isNew = false;
  }

  #image(base64: string): FileItem | string {
    const image = modelImage(base64);
    if (typeof image === "string") return image;
    const longestSide = Math.max(this.#longestSide, image.longestSide);
    if (this.#images >= (longestSide > FEW.pixels ? FEW.images : LIMITS.windowImages)) {
      this.isCrowded = true;
      return "too many came at once";
    }
    const file = this.#file(image.data, image.mediaType);
    if (typeof file === "string") return file;
    this.#images++;
    this.#longestSide = longestSide;
    return file;
  }

  #pdf(base64: string): FileItem | string {
    const binary = binaryOf(base64);
    if (!binary.startsWith("%PDF-") || !binary.includes("%%EOF")) return "its bytes are not a whole PDF";
    return this.#file(btoa(binary), "application/pdf");
  }

  #file(data: string, mediaType: string): FileItem | string {
    const thing = `file ${this.place} ${sha256(data)}`;
    if (this.isRefused(thing)) return "the model's provider refused it, or a file that came with it";
    this.sent.push({ thing, isNew: true });
    return { type: "file", data: { type: "data", data }, mediaType };
  }
}
