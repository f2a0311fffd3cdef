declare module "whittle:type-libraries" {
  const declarations: string;
  export default declarations;
  export const nodeLibrary: string;
}
