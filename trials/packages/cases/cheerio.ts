import * as cheerio from "cheerio";

export async function run() {
  const $ = cheerio.load('<h1>Shop</h1><ul><li><a href="/lamp">Lamp</a><li><a href="/desk">Desk &amp; chair</a></ul>');
  $("h1").text("Sale").addClass("loud");
  const links = $("li > a")
    .toArray()
    .map((link) => ({ text: $(link).text(), href: $(link).attr("href") }));
  return { links, html: $.html() };
}
