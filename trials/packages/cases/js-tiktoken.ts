import { getEncoding } from "js-tiktoken";

export const run = () => getEncoding("cl100k_base").encode("Grüße aus Köln");
