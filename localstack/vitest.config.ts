import { defineConfig } from 'vitest/config'

export default defineConfig({
  // The first run pulls the images, and every cold start is a new container.
  test: { include: ['localstack/*.test.ts'], hookTimeout: 20 * 60_000, testTimeout: 3 * 60_000 },
})
