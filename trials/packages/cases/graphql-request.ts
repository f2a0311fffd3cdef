import { gql, GraphQLClient } from "graphql-request";

export async function run(base: string) {
  const client = new GraphQLClient(`${base}/graphql`, { headers: { authorization: "Bearer made-up" } });
  const query = gql`
    query Product($id: ID!) {
      product(id: $id) {
        name
        price
      }
    }
  `;
  return await client.request<{ product: { name: string; price: number } }>(query, { id: "1" });
}
