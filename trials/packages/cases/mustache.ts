import Mustache from "mustache";

export const run = () => Mustache.render("{{#items}}<li>{{.}}</li>{{/items}}", { items: ["Köln", "<b>"] });
