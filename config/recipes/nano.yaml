extends: nano-from-backbones
description: nano, tuned on further labels or on a teacher's predictions.
fine_tune: true
schedule: {epochs: 10, batch_size: 16, learning_rate: 2e-4, rate_factors: {backbone: 0.3}}
