import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the pages also work under a path prefix.
  base: "./",
  build: {
    outDir: "../app/web",
    emptyOutDir: true,
    reportCompressedSize: false,
    // GraphiQL's editor is large, and only its own page loads it.
    chunkSizeWarningLimit: 4000,
    rolldownOptions: { input: ["index.html", "graphiql.html"] },
  },
  worker: { format: "es" },
});
