import { cookies } from "next/headers";

export default async function Layout({ children }) {
  const site = (await cookies()).get("site").value;
  return (
    <html>
      <head>
        <script
          data-service={process.env.SERVICE}
          data-site={site}
          data-timeout="20000"
          dangerouslySetInnerHTML={{ __html: process.env.LOADER }}
        />
      </head>
      <body>{children}</body>
    </html>
  );
}
