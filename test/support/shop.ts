// An OpenAPI document with what large ones have: shared parameters, references, cycles, forms and files.
const ref = (path) => ({ $ref: `#/components/${path}` });
const json = (schema) => ({ content: { "application/json": { schema } } });
const inQuery = (name, schema, more = {}) => ({ name, in: "query", schema, ...more });
const strings = { type: "array", items: { type: "string" } };
const object = (properties, required = []) => ({ type: "object", properties, required });

export const shopDocument = () => ({
  openapi: "3.0.3",
  info: { title: "Shop", version: "1" },
  security: [{ key: [] }],
  paths: {
    "/status": { get: { security: [] } },
    "/orders": {
      get: {
        operationId: "orders/list",
        parameters: [
          inQuery("tags", strings),
          inQuery("fields", strings, { explode: false }),
          inQuery("created", { type: "object" }, { style: "deepObject" }),
          inQuery("after", { type: "integer" }),
        ],
      },
      post: { operationId: "orders/create", requestBody: { required: true, ...json(ref("schemas/Order")) } },
    },
    "/orders/{id}": {
      parameters: [ref("parameters/id")],
      get: {
        operationId: "orders/get",
        summary: "Get an order",
        parameters: [{ name: "X-Trace", in: "header", schema: { type: "string" } }],
        responses: { 200: json(ref("schemas/Order")) },
      },
    },
    "/refunds": {
      post: {
        operationId: "refund",
        requestBody: {
          content: {
            "application/x-www-form-urlencoded": {
              schema: object({ amount: { type: "integer" }, metadata: { type: "object" } }),
              encoding: { metadata: { style: "deepObject", explode: true } },
            },
          },
        },
      },
    },
    "/files": {
      post: {
        operationId: "upload",
        requestBody: {
          content: {
            "multipart/form-data": {
              schema: object({ file: { type: "string", format: "binary" }, purpose: { type: "string" } }),
            },
          },
        },
      },
      get: { operationId: "elsewhere", parameters: [{ $ref: "other.yaml#/limit" }] },
    },
  },
  components: {
    securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Api-Key" } },
    parameters: { id: { name: "id", in: "path", required: true, schema: { type: "string" } } },
    schemas: {
      Order: object(
        {
          id: { type: "string", readOnly: true },
          total: { type: "number" },
          note: { type: "string", nullable: true },
          parent: ref("schemas/Order"),
        },
        ["id", "total"],
      ),
    },
  },
});
