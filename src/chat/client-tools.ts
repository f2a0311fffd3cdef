// The tools that a conversation's client runs. They stay until it sends others.
import type { ClientTools } from "../contract/operations/chat.ts";
import type { Database } from "../storage/database.ts";

export class ClientToolStore {
  constructor(private readonly db: Database) {}

  of(conversation: string): ClientTools {
    return this.db.json<ClientTools>("SELECT json FROM client_tools WHERE conversation = ?", conversation) ?? [];
  }

  set(conversation: string, tools: ClientTools): void {
    this.db.run("INSERT OR REPLACE INTO client_tools VALUES (?, ?)", conversation, JSON.stringify(tools));
  }
}
