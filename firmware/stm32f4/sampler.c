/* TIM2 triggers ADC1, which scans the channels; DMA2's stream 0 carries the readings into a ring. */
#include "arcforge.h"
#include "board.h"
#include "chip.h"

#define TRIGGER TIM2_BASE
#define TRIGGER_ON_UPDATE 2u
#define TIM2_TRGO 6u
#define RISING_EDGE 1u
#define DIVIDE_BY_4 1u
#define SAMPLE_FOR_28_CYCLES 0x12492492u /* code 2 for each of ten channels */
#define HALF_WORD 1u
#define HIGHEST_PRIORITY 3u

static volatile uint16_t *destination;
static volatile uint32_t written;

static void select_channels(void)
{
    static const uint8_t pins[ARCFORGE_CHANNELS] = CONFIG_SENSE_PINS;
    static const uint8_t channels[ARCFORGE_CHANNELS] = CONFIG_SENSE_CHANNELS;
    uint64_t sequence = 0;
    for (unsigned i = 0; i < ARCFORGE_CHANNELS; i++) {
        pin_configure(pins[i], PIN_ANALOGUE, PULL_NONE);
        sequence |= (uint64_t)channels[i] << (5u * i);
    }
    ADC1_SQR3 = FIELD(sequence, 0, 30);
    ADC1_SQR2 = FIELD(sequence >> 30, 0, 30);
    ADC1_SQR1 = ADC1_SQR1_L(ARCFORGE_CHANNELS - 1);
    ADC1_SMPR2 = SAMPLE_FOR_28_CYCLES;
    ADC1_SMPR1 = FIELD(SAMPLE_FOR_28_CYCLES, 0, 27);
}

void board_sampling_start(volatile uint16_t *ring)
{
    RCC_AHB1ENR |= RCC_AHB1ENR_DMA2EN;
    RCC_APB1ENR |= RCC_APB1ENR_TIM2EN;
    RCC_APB2ENR |= RCC_APB2ENR_ADC1EN;
    (void)RCC_APB2ENR; /* A peripheral is not ready until the write has reached it. */

    DMA2_S0PAR = (uint32_t)(uintptr_t)&ADC1_DR;
    DMA2_S0M0AR = (uint32_t)(uintptr_t)ring;
    DMA2_S0NDTR = CONFIG_BUFFER_SAMPLES;
    DMA2_S0CR = DMA2_S0CR_PL(HIGHEST_PRIORITY) | DMA2_S0CR_MSIZE(HALF_WORD) | DMA2_S0CR_PSIZE(HALF_WORD) |
                DMA2_S0CR_MINC | DMA2_S0CR_CIRC;
    DMA2_S0CR |= DMA2_S0CR_EN;
    destination = ring;

    C_ADC_CCR = C_ADC_CCR_ADCPRE(DIVIDE_BY_4);
    select_channels();
    ADC1_CR1 = ADC1_CR1_SCAN;
    ADC1_CR2 = ADC1_CR2_ADON | ADC1_CR2_DMA | ADC1_CR2_DDS | ADC1_CR2_EXTSEL(TIM2_TRGO) |
               ADC1_CR2_EXTEN(RISING_EDGE);

    /* The first trigger comes one period from now, which covers the 3 us that the ADC needs to wake. */
    TIM_ARR(TRIGGER) = CONFIG_SAMPLE_DIVIDER - 1u;
    TIM_CR2(TRIGGER) = TIM_CR2_MMS(TRIGGER_ON_UPDATE);
    TIM_CR1(TRIGGER) = TIM_CR1_CEN;
}

void sampler_track(void)
{
    if (destination != NULL) {
        const uint32_t position = CONFIG_BUFFER_SAMPLES - DMA2_S0NDTR;
        written += (position - written) % CONFIG_BUFFER_SAMPLES;
    }
}

bool sampler_writes_to(const volatile uint32_t *word)
{
    return destination != NULL && (uintptr_t)word - (uintptr_t)destination < 2u * CONFIG_BUFFER_SAMPLES;
}

uint32_t board_samples_written(void)
{
    const uint32_t was_masked = interrupts_mask();
    sampler_track();
    interrupts_restore(was_masked);
    return written;
}

bool board_sampling_failed(void)
{
    return (ADC1_SR & ADC1_SR_OVR) != 0u || (DMA2_LISR & (DMA2_LISR_TEIF0 | DMA2_LISR_DMEIF0)) != 0u;
}
