import { createClient } from "@supabase/supabase-js";

export async function run(base: string) {
  const supabase = createClient(base, "made-up");
  const inserted = await supabase.from("tasks").insert({ title: "Ship it" }).select();
  const open = await supabase.from("tasks").select("id, title").eq("done", false).order("id");
  if (inserted.error || open.error) throw new Error((inserted.error ?? open.error)?.message);
  return { status: inserted.status, inserted: inserted.data, open: open.data };
}
