// Reading a document that may hold anything anywhere. What is not of the expected type reads as empty.
import { type Fields, isObject, resolveRef } from "../json/schema.ts";

const LONGEST_CHAIN = 20;

/** An operation, where it stands in its document. */
export interface OperationSite {
  root: Fields;
  method: string;
  path: string;
  /** What the operations of its path share. */
  item: Fields;
  operation: Fields;
}

/** What is wrong with a document, or with one of its operations. */
export class BadDocument extends Error {}

export const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const textOf = (value: unknown): string => (typeof value === "string" ? value.trim() : "");

export function clip(text: string, most: number): string {
  return (text.length > most ? `${text.slice(0, most)}...` : text).toWellFormed();
}

/** What a reference leads to within the document. Nothing is ever fetched. */
export function followed(root: Fields, value: unknown): Fields {
  let found = fieldsOf(value);
  for (let steps = 0; typeof found.$ref === "string"; steps++) {
    const target = steps < LONGEST_CHAIN && resolveRef(root, found.$ref);
    if (!isObject(target))
      throw new BadDocument(
        `Its reference ${clip(found.$ref, 200)} leads nowhere in this document. Bundle the document into one file.`,
      );
    found = target;
  }
  return found;
}
