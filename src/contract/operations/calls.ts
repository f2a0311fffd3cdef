import * as z from "zod";
import { ById, Next, operation, Paging, wholeNumber } from "../operation.ts";
import { PastCall } from "../shapes.ts";

const READERS = ["agent", "approver", "auditor"] as const;
const Name = z.string().max(1000).optional();

export const callOperations = {
  "calls.list": operation({
    description: "List the calls of tools that have ended, newest first, with their logs and requests.",
    route: "GET /calls",
    roles: READERS,
    input: z.strictObject({
      tool: Name,
      extension: Name,
      status: PastCall.shape.status.optional(),
      newerThan: wholeNumber(0).optional().describe("The `seq` of a call. Only those that ended after it are listed."),
      ...Paging,
    }),
    output: z.object({ calls: z.array(PastCall), next: Next }),
  }),
  "calls.get": operation({
    description: "Get one of those calls whole.",
    route: "GET /calls/{id}",
    roles: READERS,
    input: ById,
    output: z.object({ call: PastCall }),
  }),
};
