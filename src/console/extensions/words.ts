import { describePermission, permissionsOf } from "../../../capabilities/compare.ts";
import type { Extension, Output } from "../../client/index.ts";

export const inWords = ({ capabilities }: Pick<Extension, "capabilities">): string =>
  permissionsOf(capabilities).map(describePermission).join(", ") || "only compute";

export function publisherOf({ publisher: { subject, session, instance } }: Output<"library.get">["entry"]): string {
  return `${subject} in ${session}${instance ? ` at ${instance}` : ""}`;
}
