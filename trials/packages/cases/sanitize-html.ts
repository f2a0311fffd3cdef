import sanitizeHtml from "sanitize-html";

export async function run() {
  const dirty = '<p onclick="go()" style="color:red;top:0">Hi <a href="/docs">there</a><script>go()</script></p>';
  const styled = sanitizeHtml(dirty, {
    allowedTags: ["p"],
    allowedAttributes: { p: ["style"] },
    allowedStyles: { p: { color: [/^red$/] } },
  });
  return { plain: sanitizeHtml(dirty), styled };
}
