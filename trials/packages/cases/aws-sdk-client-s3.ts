import { GetObjectCommand, ListObjectsV2Command, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";

export async function run(base: string) {
  const client = new S3Client({
    region: "us-east-1",
    endpoint: base,
    forcePathStyle: true,
    credentials: { accessKeyId: "made-up", secretAccessKey: "made-up" },
  });
  const put = await client.send(new PutObjectCommand({ Bucket: "reports", Key: "q1.txt", Body: "sales rose" }));
  const list = await client.send(new ListObjectsV2Command({ Bucket: "reports" }));
  const object = await client.send(new GetObjectCommand({ Bucket: "reports", Key: "q1.txt" }));
  return {
    put: put.$metadata.httpStatusCode,
    objects: list.Contents?.map(({ Key, Size }) => ({ Key, Size })),
    body: await object.Body?.transformToString(),
  };
}
